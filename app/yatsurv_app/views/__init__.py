"""One script per page. Pages arrange; the library computes."""
