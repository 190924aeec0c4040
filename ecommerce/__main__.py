from ecommerce.cli.main import main

main()
