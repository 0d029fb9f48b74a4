"""An audit's report, and the history of audits."""
