"""Listing, reading and exporting datasets: LeRobot, or plain folders of videos."""
