"""Results as text, JSON, JUnit XML, Markdown and HTML. Each format loads only when it is used."""
