"""Every call to a model: one gate that holds the budget, and one worker process that holds the SDKs."""
