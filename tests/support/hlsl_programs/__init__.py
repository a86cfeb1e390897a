"""Random HLSL programs, and a comparison of what DXC's modules and Slang's compute for them."""
