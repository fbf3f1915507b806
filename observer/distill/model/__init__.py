"""What the model is asked, and what is believed of its reply. Values in, values out."""
