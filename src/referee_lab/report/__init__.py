"""The pages that show a study, an audit and the history of audits."""
