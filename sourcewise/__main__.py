from sourcewise.cli.main import main

main()
