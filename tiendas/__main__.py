from tiendas.cli.main import main

main()
