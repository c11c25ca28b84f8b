"""What in a photo matters: candidates, their selection, their worth, their names and their maps."""
