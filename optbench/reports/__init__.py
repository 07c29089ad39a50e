"""Write reports: the HTML page, its figures and its data files."""
