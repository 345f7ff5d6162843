"""Makes the stored results anew, and draws the manual's tables and figures from them."""
