"""The rules of jobs and flows. No socket, process, clock or file is touched here."""
