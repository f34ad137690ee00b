"""What to keep of paged-out history, and how it reads. Pure choices among the pages' notes."""
