from sessionyard.cli import main

main()
