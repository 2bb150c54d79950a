"""What pages read. No view takes longer as predictions pile up."""
