"""Images, cut into planes."""
