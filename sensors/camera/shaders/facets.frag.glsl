#version 330 core
// Notes which facet is in front, and how deep it lies.

uniform int noted;  // Facets after this many only hide others.
uniform float depth_range;  // m

in float depth;
flat in int number;
layout(location = 0) out float facet;  // Both are -1 where there is none.
layout(location = 1) out float metres;

void main() {
    // Linear depth resolves as well at the horizon as under the camera.
    gl_FragDepth = depth;
    bool wanted = number < noted;
    facet = wanted ? float(number) : -1.0;
    metres = wanted ? max(depth, 1e-12) * depth_range : -1.0;
}
