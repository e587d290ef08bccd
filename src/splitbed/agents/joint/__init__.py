"""`joint`: a queueing model prices every node, link and channel, and all three slots act on its prices."""
