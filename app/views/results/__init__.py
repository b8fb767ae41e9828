"""Small pictures of a model's answer and evidence."""
