from lipwise.cli import main

main()
