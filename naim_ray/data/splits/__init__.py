"""Groups of rows, and their division into training, validation and test rows."""
