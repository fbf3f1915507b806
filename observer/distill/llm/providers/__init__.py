"""One module per way of reaching a model. They run only in the worker process."""
