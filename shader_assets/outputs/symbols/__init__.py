"""The setting `symbols_to`: stripped modules' debug twins, and host code that leads RenderDoc to them."""
