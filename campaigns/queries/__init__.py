"""What pages and the API read. Nothing here writes."""
