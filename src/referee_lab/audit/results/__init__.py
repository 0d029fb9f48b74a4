"""The tables and the certificate that an audit reports."""
