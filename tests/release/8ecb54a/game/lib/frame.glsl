layout(set = 0, binding = 0) uniform Frame { mat4 to_clip; vec3 sun; float time; float steps[3]; } frame;
