"""The error for native Windows, which lacks the file locks and process groups that Charter uses."""

MESSAGE = "Charter does not run on native Windows."
HINT = "Install and run it in WSL: https://learn.microsoft.com/windows/wsl/install"
