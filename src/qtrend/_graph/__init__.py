"""Images, volumes, graphs and scattered points."""
