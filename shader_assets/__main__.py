from shader_assets.cli import main

main()
