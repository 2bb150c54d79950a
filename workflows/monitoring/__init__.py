"""What makes a model due for revalidation."""
