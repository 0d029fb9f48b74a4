"""From a study's config to the settings of its rules. Each module lists its rules' under `RULES`."""
