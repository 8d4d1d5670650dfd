"""What is generated from the declarations: the manual's reference pages, and JSON Schemas."""
