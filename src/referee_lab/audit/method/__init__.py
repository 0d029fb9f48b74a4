"""The statistics of an audit, on arrays. Stored audits replay this, so a changed result is a new format."""
