"""The sidebar's choice of table."""
