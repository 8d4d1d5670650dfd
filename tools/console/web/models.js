// What the scene draws of vehicles, devices, dust and lines.
import { THREE } from "nicegui-scene";

export function place(object, position, [w, x, y, z]) {
  object.position.set(...position);
  object.quaternion.set(x, y, z, w);
  return object;
}

// With its axes: x red, y green and z blue. A link has a ball at its joint.
export function makeBody({ triangles, size, parent }) {
  const geometry = new THREE.BufferGeometry().setAttribute("position", new THREE.Float32BufferAttribute(triangles.flat(2), 3));
  geometry.computeVertexNormals();
  const hull = new THREE.Mesh(geometry, new THREE.MeshLambertMaterial({ color: 0xc9b37a, emissive: 0x2a2519 }));
  const creases = new THREE.LineSegments(new THREE.EdgesGeometry(geometry, 50), new THREE.LineBasicMaterial({ color: 0xefe6cc }));
  const body = new THREE.Group().add(hull, creases);
  if (!parent) return body.add(new THREE.AxesHelper(0.6 * size));
  return body.add(new THREE.Mesh(new THREE.SphereGeometry(0.05 * size), new THREE.MeshBasicMaterial({ color: 0x6cb2eb })));
}

// A thruster pushes along +z, so its exhaust goes the other way.
export function makePlume(size) {
  const length = 0.6 * size;
  const cone = new THREE.ConeGeometry(0.16 * length, length, 12, 1, true).translate(0, -length / 2, 0).rotateX(Math.PI / 2);
  const material = new THREE.MeshBasicMaterial({ color: 0xff9a3c, transparent: true, opacity: 0.75, side: THREE.DoubleSide });
  return new THREE.Mesh(cone, material);
}

export function makeFrustum() {
  const corners = [[1, 1], [1, -1], [-1, -1], [-1, 1]].map(([x, y]) => new THREE.Vector3(x, y, 1));
  const ends = corners.flatMap((corner, i) => [new THREE.Vector3(), corner, corner, corners[(i + 1) % 4]]);
  const material = new THREE.LineBasicMaterial({ color: 0x6cb2eb, transparent: true, opacity: 0.25 });
  return new THREE.LineSegments(new THREE.BufferGeometry().setFromPoints(ends), material);
}

export class Dust extends THREE.Points {
  constructor() {
    super(new THREE.BufferGeometry(), new THREE.PointsMaterial({ color: 0xffc98a, size: 2, sizeAttenuation: false, transparent: true, opacity: 0.7 }));
    this.frustumCulled = false;
  }

  at(points) {
    if (!points.length && !this.visible) return;
    this.visible = points.length > 0;
    this.geometry.dispose();
    this.geometry = new THREE.BufferGeometry().setAttribute("position", new THREE.Float32BufferAttribute(points.flat(), 3));
  }
}

// Its points are kept from the first, so that single precision is enough far from the origin.
export class Polyline extends THREE.Line {
  constructor(color, opacity = 1) {
    super(new THREE.BufferGeometry(), new THREE.LineBasicMaterial({ color, opacity, transparent: opacity < 1 }));
    this.frustumCulled = false;
  }

  through(points) {
    let buffer = this.geometry.getAttribute("position");
    if ((buffer?.count ?? 0) <= points.length) {
      this.geometry.dispose();
      buffer = new THREE.BufferAttribute(new Float32Array(6 * points.length + 6), 3);
      this.geometry = new THREE.BufferGeometry().setAttribute("position", buffer);
    }
    const [x, y, z] = points[0] ?? [0, 0, 0];
    points.forEach((point, index) => buffer.setXYZ(index, point[0] - x, point[1] - y, point[2] - z));
    buffer.needsUpdate = true;
    this.position.set(x, y, z);
    this.geometry.setDrawRange(0, points.length);
  }
}
