#version 330 core
// Notes which facet is in front, and how deep it lies.

uniform int noted;  // Facets after this many only hide others.
uniform float depth_range;  // m

in float depth;
layout(location = 0) out float facet;  // Counted from 1; 0 for none.
layout(location = 1) out float metres;

void main() {
    // Linear depth resolves as well at the horizon as under the camera.
    gl_FragDepth = depth;
    bool wanted = gl_PrimitiveID < noted;
    facet = wanted ? float(gl_PrimitiveID + 1) : 0.0;
    metres = wanted ? max(depth, 1e-12) * depth_range : 0.0;
}
