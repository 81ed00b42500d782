"""The check of the reader, against a float execution that shares none of its arithmetic."""
