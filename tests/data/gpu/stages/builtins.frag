#version 460
#extension GL_EXT_multiview : require
in float gl_ClipDistance[2];
in float gl_CullDistance[1];
layout(location = 0) out vec4 colour;
void main() { colour = vec4(gl_ClipDistance[1] + gl_CullDistance[0], gl_ViewIndex, gl_PrimitiveID, gl_FrontFacing); }
