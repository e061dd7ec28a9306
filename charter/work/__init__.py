"""The queue of work items that consumers claim and report on."""
