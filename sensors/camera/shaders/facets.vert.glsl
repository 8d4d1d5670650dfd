#version 330 core
// Projects facets, for the camera or for the Sun.

// Its x, y and w are clip coordinates. Its z runs from 0 to 1 through the body, linearly.
uniform mat4 projection;

in vec3 position;
out float depth;
flat out int number;

void main() {
    vec4 projected = projection * vec4(position, 1.0);
    number = gl_VertexID / 3;
    depth = projected.z;
    // The sides of the view clip all that is behind the camera, so no near plane is needed.
    gl_Position = vec4(projected.xy, 0.0, projected.w);
}
