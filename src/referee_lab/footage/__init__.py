"""Sources, clips, keyframes and labels."""
