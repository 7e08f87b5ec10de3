"""Running the variants of many rows together, by rising number of edits."""
