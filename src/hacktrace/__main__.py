from hacktrace.cli.app import main

main()
