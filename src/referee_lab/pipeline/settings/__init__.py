"""From a study's config to the settings of its rules.

Each function takes the study, and raises a UserError where that lacks what the rule needs. Settings that
name files of the user's list them in `files()`, for the rule's fingerprint.
"""
