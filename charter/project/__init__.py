"""An open repository, and the read and write transactions that operations use."""
