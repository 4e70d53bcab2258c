"""Finding the splits and labels among the names of files, whatever the files hold."""
