// The central body, flat-shaded, with the cameras' footprints and the marked sites painted on it.
import { THREE } from "nicegui-scene";

export const MOST_PAINTED = 4;

const PAINT = `
  float edge(float x) { return 1.0 - smoothstep(0.0, 1.5, abs(x) / fwidth(x)); }
  vec3 painted(vec3 colour) {
    vec3 up = cross(dFdx(ground), dFdy(ground));
    // Close to, a grid of metres gives bare ground a scale.
    vec3 lines = 1.0 - smoothstep(0.0, 1.0, abs(fract(ground + 0.5) - 0.5) / fwidth(ground));
    lines *= step(abs(normalize(up)), vec3(0.8));
    lines *= smoothstep(2e-7, 6e-7, length(fwidth(ground)) / length(ground)); // Single precision ends here.
    colour *= 1.0 - 0.3 * max(lines.x, max(lines.y, lines.z)) * (1.0 - smoothstep(0.03, 0.15, length(fwidth(ground))));
    for (int i = 0; i < ${MOST_PAINTED}; i++) {
      vec3 seen = (toCamera[i] * vec4(ground, 1.0)).xyz;
      float out_of_view = max(abs(seen.x), abs(seen.y)) / max(seen.z, 1e-9) - 1.0;
      float shows = float(seen.z > 0.0 && dot(up, eyes[i] - ground) > 0.0);
      float rim = edge(clamp(out_of_view, -1.0, 1.0)) * float(out_of_view < 0.5);
      colour = mix(colour, vec3(0.25, 0.6, 1.0), shows * max(0.8 * rim, 0.05 * float(out_of_view < 0.0)));
      float beyond = distance(ground, sites[i].xyz) - sites[i].w;
      colour = mix(colour, vec3(1.0, 0.6, 0.1), float(sites[i].w > 0.0) * max(edge(beyond), 0.15 * float(beyond < 0.0)));
    }
    return colour;
  }`;

export function makeAsteroid(stage, bytes) {
  const geometry = new THREE.BufferGeometry();
  geometry.setAttribute("position", new THREE.BufferAttribute(new Float32Array(bytes, 0, 3 * stage.vertices), 3));
  geometry.setIndex(new THREE.BufferAttribute(new Uint32Array(bytes, 12 * stage.vertices), 1));
  const each = (make) => ({ value: Array.from({ length: MOST_PAINTED }, (_, index) => make(index)) });
  const uniforms = {
    toCamera: each(() => new THREE.Matrix4().multiplyScalar(0)),
    eyes: each(() => new THREE.Vector3()),
    sites: each((i) => new THREE.Vector4(...(stage.markers[i]?.position ?? [0, 0, 0]).map((x, k) => x - stage.origin[k]), stage.markers[i]?.radius ?? 0)),
  };
  const material = new THREE.MeshLambertMaterial({ color: 0xb5ada2, flatShading: true });
  material.onBeforeCompile = (shader) => {
    Object.assign(shader.uniforms, uniforms);
    shader.vertexShader = `varying vec3 ground;\n${shader.vertexShader.replace("void main() {", "$& ground = position;")}`;
    shader.fragmentShader =
      `varying vec3 ground; uniform mat4 toCamera[${MOST_PAINTED}];
      uniform vec3 eyes[${MOST_PAINTED}]; uniform vec4 sites[${MOST_PAINTED}]; ${PAINT}\n` +
      shader.fragmentShader.replace("#include <opaque_fragment>", "outgoingLight = painted(outgoingLight);\n$&");
  };
  const asteroid = new THREE.Mesh(geometry, material);
  asteroid.position.set(...stage.origin);

  // `eye` is an object whose view is the pyramid |x|, |y| < z.
  asteroid.paintFootprint = (index, eye) => {
    const toBody = asteroid.matrixWorld.clone().invert().multiply(eye.matrixWorld);
    uniforms.eyes.value[index].setFromMatrixPosition(toBody);
    uniforms.toCamera.value[index].copy(toBody).invert();
  };
  return asteroid;
}
