"""The pages that the daemon serves to a browser: what was learned, the evidence, and the means to correct it."""
