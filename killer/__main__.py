from killer.cli import main

main()
