"""The algorithms behind the stages that look for a witness."""
