// The 3-D view. The world is moved to suit the viewpoint, and the camera circles the origin.
import { OrbitControls, THREE } from "nicegui-scene";
import { makeAsteroid, MOST_PAINTED } from "./asteroid.js";
import { add, addSelect, put, remembered } from "./dom.js";
import { Dust, makeBody, makeFrustum, makePlume, place, Polyline } from "./models.js";
import { address, pulse } from "./pulse.js";
import { Plot } from "./regolith.js";

const vector = (parts) => new THREE.Vector3(...parts.slice(0, 3));
const mapOf = (items, make) => new Map(items.map((item) => [item.name, make(item)]));

// In software, smoothing the edges would halve the rate of the whole page.
function hasGpu() {
  const gl = document.createElement("canvas").getContext("webgl2");
  const name = gl.getParameter(gl.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER);
  gl.getExtension("WEBGL_lose_context")?.loseContext();
  return !/swiftshader|llvmpipe|software|basic render/i.test(name);
}

export class Scene {
  tethers = new Map();
  moment = null;

  constructor(element) {
    this.element = element;
    try {
      this.renderer = new THREE.WebGLRenderer({ antialias: hasGpu(), logarithmicDepthBuffer: true });
    } catch {
      add(element, "div", "prose", "This browser offers no WebGL, so there is no 3-D view.");
      return;
    }
    this.load();
  }

  async load() {
    const [stage, shape] = await Promise.all([
      fetch(address("stage")).then((answer) => answer.json()),
      fetch(address("shape")).then((answer) => answer.arrayBuffer()),
    ]);
    this.stage = stage;
    this.vehicles = stage.bodies.filter((body) => !body.parent);
    this.buildWorld(stage, shape);
    this.buildView();
    pulse.panels.push(this);
  }

  buildWorld(stage, shape) {
    this.world = new THREE.Group();
    this.ground = new THREE.Group();
    const sun = (this.light = new THREE.DirectionalLight(0xffffff, 2.4));
    sun.position.set(...(stage.sun ?? [1, 0.4, 0.6]));
    this.world.add(this.ground, sun, sun.target, new THREE.AmbientLight(0xffffff, 0.1));
    if (stage.vertices) this.ground.add((this.asteroid = makeAsteroid(stage, shape)));
    const adopted = (parent, child) => parent.add(child) && child;
    this.dust = adopted(this.ground, new Dust());
    this.plots = mapOf(stage.plots, (plot) => adopted(this.ground, new Plot(plot)));
    this.bodies = mapOf(stage.bodies, (body) => adopted(this.world, makeBody(body)));
    this.arms = mapOf(stage.bodies.filter((body) => body.parent), () => adopted(this.world, new Polyline(0x6cb2eb)));
    this.trails = mapOf(this.vehicles, () => ({
      points: [],
      inWorld: adopted(this.world, new Polyline(0x7fd1a8, 0.8)),
      overGround: adopted(this.ground, new Polyline(0x7fd1a8, 0.8)),
    }));
    const mounted = (mount, object) => adopted(this.bodies.get(mount.body), place(object, mount.position, mount.attitude));
    const sizeOf = (name) => stage.bodies.find((body) => body.name === name).size;
    this.plumes = mapOf(stage.mounts.filter((mount) => !mount.half_view), (mount) => mounted(mount, makePlume(sizeOf(mount.body))));
    this.cameras = stage.mounts.filter((mount) => mount.half_view).map((mount) => [mount, mounted(mount, makeFrustum())]);
    this.scene = new THREE.Scene().add(this.world);
    this.scene.background = new THREE.Color(0x05070a);
  }

  buildView() {
    const { element, stage, renderer } = this;
    element.append(renderer.domElement);
    renderer.setPixelRatio(Math.min(devicePixelRatio, 2));
    this.camera = new THREE.PerspectiveCamera(40, 1, 0.01, 1e9);
    this.camera.up.set(0, 0, 1);
    this.controls = new OrbitControls(this.camera, renderer.domElement);
    this.controls.addEventListener("change", () => this.drawSoon());
    const tag = (name, className, object) => ({ name, object, element: add(element, "div", `tag ${className}`) });
    this.tags = this.vehicles.map(({ name }) => tag(name, "", this.bodies.get(name)));
    for (const { name, position } of stage.markers) {
      this.ground.add(place(new THREE.Group(), position, [1, 0, 0, 0]));
      this.tags.push(tag(name, "site", this.ground.children.at(-1)));
    }
    const views = [["free", "Free, in the world"], ...(stage.vertices ? [["ground", "Body-fixed"]] : [])];
    views.push(...this.vehicles.map(({ name }) => [`chase ${name}`, `Chase ${name}`]));
    this.view = remembered("view", views[stage.vertices && !stage.origin.some(Boolean) ? 0 : views.length - this.vehicles.length]?.[0] ?? "free");
    const bar = add(element, "div", "bar");
    addSelect(bar, "Viewpoint", views, this.view.get(), (view) => {
      this.view.set(view);
      this.isAimed = false;
      this.arrange();
    });
    this.caption = add(bar, "span", "caption");
    new ResizeObserver(() => this.resize()).observe(element);
  }

  resize() {
    const { clientWidth: width, clientHeight: height } = this.element;
    this.renderer.setSize(width, height);
    this.camera.aspect = width / Math.max(height, 1);
    this.camera.updateProjectionMatrix();
    this.drawSoon();
  }

  wants() {
    const counts = [...this.trails].map(([name, trail]) => [name, trail.points.length]);
    const versions = [...this.plots].map(([name, plot]) => [name, plot.version]);
    return [{ panel: "scene", trails: Object.fromEntries(counts), plots: Object.fromEntries(versions) }];
  }

  reset() {
    this.trails.forEach((trail) => (trail.points = []));
    this.plots.forEach((plot) => (plot.version = null));
    this.moment = null;
  }

  show([moment]) {
    if (!moment || moment.t === this.moment?.t) return;
    this.moment = moment;
    place(this.ground, [0, 0, 0], moment.body_attitude);
    if (moment.sun) this.light.position.set(...moment.sun);
    this.bodies.forEach((body, name) => place(body, moment.poses[name].slice(0, 3), moment.poses[name].slice(3)));
    this.plumes.forEach((plume, name) => (plume.visible = moment.firing.includes(name)));
    for (const { name, parent } of this.stage.bodies) this.arms.get(name)?.through([moment.poses[parent], moment.poses[name]]);
    for (const [name, points] of Object.entries(moment.tethers)) {
      if (!this.tethers.has(name)) this.world.add(this.tethers.set(name, new Polyline(0xffffff)).get(name));
      this.tethers.get(name).through(points);
    }
    this.dust.at(moment.ejecta);
    for (const [name, news] of Object.entries(moment.plots)) this.plots.get(name).show(news);
    const toGround = this.ground.quaternion.clone().invert();
    this.trails.forEach((trail, name) => {
      const [count, fresh] = moment.trails[name];
      const here = moment.poses[name];
      trail.points = trail.points.concat(fresh).slice(0, count);
      trail.inWorld.through([...trail.points, here]);
      trail.overGround.through([...trail.points.map((p) => p.slice(3)), vector(here).applyQuaternion(toGround).toArray()]);
    });
    for (const [{ body, half_view: [across, down] }, frustum] of this.cameras) {
      const reach = Math.max(vector(moment.poses[body]).length() * (this.stage.vertices > 0), 10);
      frustum.scale.set(across * reach, down * reach, reach);
    }
    this.arrange();
  }

  // A vehicle near the ground is chased in the body's frame, so that the ground stands still, and level.
  arrange() {
    if (!this.moment) return;
    const [view, chased] = this.view.get().split(" ");
    const at = chased ? vector(this.moment.poses[chased]) : new THREE.Vector3();
    if (!this.isAimed) this.isFixed = view === "ground" || (Boolean(chased) && at.length() < 1.2 * this.stage.radius);
    const turn = this.isFixed ? this.ground.quaternion.clone().invert() : new THREE.Quaternion();
    if (!this.isAimed) this.level = new THREE.Quaternion();
    if (!this.isAimed && this.isFixed && chased) this.level.setFromUnitVectors(at.clone().applyQuaternion(turn).normalize(), this.camera.up);
    this.world.quaternion.copy(turn.premultiply(this.level));
    this.world.position.copy(at).applyQuaternion(turn).negate();
    this.trails.forEach(({ inWorld, overGround }) => ([inWorld.visible, overGround.visible] = [!this.isFixed, this.isFixed]));
    if (!this.isAimed) this.aim(chased, turn);
    this.drawSoon();
  }

  // From the sunlit side, or from behind the chased vehicle with the body beyond it.
  aim(chased, turn) {
    const places = this.vehicles.map(({ name }) => vector(this.moment.poses[name]).applyQuaternion(turn));
    const sun = vector(this.stage.sun ?? [1, 0.4, 0.6]).applyQuaternion(turn);
    const target = new THREE.Vector3();
    let [way, distance] = [sun.applyAxisAngle(this.camera.up, -0.6).add(new THREE.Vector3(0, 0, 0.5)), 0];
    if (chased) {
      const index = this.vehicles.findIndex(({ name }) => name === chased);
      distance = this.isFixed && !this.plots.size ? Math.max(12 * this.vehicles[index].size, 20) : 5 * this.vehicles[index].size;
      if (this.stage.vertices) way = places[index].clone().normalize().addScaledVector(way.normalize(), this.isFixed ? 1.2 : 0.5);
    } else {
      const radius = this.stage.radius;
      const corners = radius ? [-0.6, 0.6].map((side) => new THREE.Vector3().setScalar(side * radius)) : [];
      const bounds = new THREE.Box3().setFromPoints([...places, ...corners]).getBoundingSphere(new THREE.Sphere());
      target.copy(bounds.center);
      distance = Math.max(2.3 * bounds.radius, 3.2 * radius, ...this.vehicles.map(({ size }) => 5 * size));
    }
    this.controls.target.copy(target);
    this.camera.position.copy(target).addScaledVector(way.normalize(), distance);
    this.controls.update();
    this.isAimed = true;
  }

  drawSoon() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (this.moment) this.draw();
    });
  }

  draw() {
    this.scene.updateMatrixWorld();
    this.cameras.slice(0, MOST_PAINTED).forEach(([, frustum], index) => this.asteroid?.paintFootprint(index, frustum));
    this.renderer.render(this.scene, this.camera);
    this.placeTags();
    const firing = this.moment.firing.map((name) => name.split(".")[1]).join(", ");
    const dust = this.moment.ejecta.length;
    const loose = [...this.plots.values()].map(({ caption }) => caption);
    put(this.caption, [firing && `▲ firing: ${firing}`, dust && `${dust} particles of ejecta`, ...loose].filter(Boolean).join(" · "));
  }

  placeTags() {
    const { clientWidth: width, clientHeight: height } = this.element;
    const taken = [];
    for (const { name, object, element } of this.tags) {
      const seen = object.getWorldPosition(new THREE.Vector3()).applyMatrix4(this.camera.matrixWorldInverse);
      element.hidden = seen.z >= 0;
      seen.applyMatrix4(this.camera.projectionMatrix);
      const [x, y] = [((1 + seen.x) * width) / 2, ((1 - seen.y) * height) / 2];
      let drop = 4;
      while (taken.some(([u, v]) => Math.abs(x - u) < 70 && Math.abs(y + drop - v) < 13)) drop += 7;
      taken.push([x, y + drop]);
      element.style.transform = `translate(${x}px, ${y}px)`;
      element.style.paddingTop = `${drop}px`;
      put(element, name);
    }
  }
}
