"""The networks behind the image encoder, and how their output is pooled."""
