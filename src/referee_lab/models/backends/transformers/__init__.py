"""The backend that loads weights into the job's own process."""
