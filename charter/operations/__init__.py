"""One function per operation. Each returns records or raises a typed error, and prints nothing."""
