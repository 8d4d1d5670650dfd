"""A user's own dictionary, as XTCE or JSON, against other people's tools and files."""

import json
import struct

import pytest
import space_packet_parser
import xmlschema

import rt_sim
from fsw_bridge.icd.xtce_reader import read_xtce
from fsw_bridge.wire import Wire
from rt_sim.core.errors import InputError
from rt_sim.runtime.avionics.plan import Plan
from rt_sim.scenario.loading import load_bench, scenario_from
from tests.runtime.benchtop import FREE_RUNNING, SATELLITE, flight, opened
from tests.training.school import write_lesson
from tools.cli.main import execute

HEATER = """<?xml version="1.0" encoding="UTF-8"?>
<SpaceSystem xmlns="http://www.omg.org/spec/XTCE/20180204" name="Heater">
<TelemetryMetaData>
<ParameterTypeSet>
  <IntegerParameterType name="U5" signed="false"><IntegerDataEncoding sizeInBits="5"/></IntegerParameterType>
  <IntegerParameterType name="U11" signed="false"><IntegerDataEncoding sizeInBits="11"/></IntegerParameterType>
  <IntegerParameterType name="U32" signed="false"><IntegerDataEncoding sizeInBits="32"/></IntegerParameterType>
  <FloatParameterType name="Tilt"><UnitSet><Unit>deg</Unit></UnitSet>
    <IntegerDataEncoding sizeInBits="16" encoding="twosComplement"><DefaultCalibrator>
      <PolynomialCalibrator><Term exponent="0" coefficient="3"/><Term exponent="1" coefficient="0.25"/>
      </PolynomialCalibrator></DefaultCalibrator></IntegerDataEncoding>
    <DefaultAlarm><StaticAlarmRanges><WarningRange minInclusive="-10" maxInclusive="45"/>
    </StaticAlarmRanges></DefaultAlarm></FloatParameterType>
</ParameterTypeSet>
<ParameterSet>
  <Parameter name="Head" parameterTypeRef="U5"/><Parameter name="Apid" parameterTypeRef="U11"/>
  <Parameter name="Rest" parameterTypeRef="U32"/><Parameter name="tilt" parameterTypeRef="Tilt"/>
</ParameterSet>
<ContainerSet>
  <SequenceContainer name="Packet" abstract="true"><EntryList><ParameterRefEntry parameterRef="Head"/>
    <ParameterRefEntry parameterRef="Apid"/><ParameterRefEntry parameterRef="Rest"/></EntryList>
  </SequenceContainer>
  <SequenceContainer name="panel"><EntryList><ParameterRefEntry parameterRef="tilt"/></EntryList>
    <BaseContainer containerRef="Packet"><RestrictionCriteria>
      <Comparison parameterRef="Apid" value="77"/></RestrictionCriteria></BaseContainer>
  </SequenceContainer>
</ContainerSet>
</TelemetryMetaData>
<CommandMetaData>
<ArgumentTypeSet>
  <FloatArgumentType name="Span"><UnitSet><Unit>ms</Unit></UnitSet><IntegerDataEncoding sizeInBits="16"/>
    <ValidRangeSet><ValidRange minInclusive="10" maxInclusive="900"/></ValidRangeSet></FloatArgumentType>
  <EnumeratedArgumentType name="Side"><IntegerDataEncoding sizeInBits="8"/><EnumerationList>
    <Enumeration value="1" label="left"/><Enumeration value="3" label="right"/></EnumerationList>
  </EnumeratedArgumentType>
</ArgumentTypeSet>
<MetaCommandSet><MetaCommand name="burn" shortDescription="Cut the cord">
  <ArgumentList><Argument name="span" argumentTypeRef="Span"/><Argument name="side" argumentTypeRef="Side"/>
  </ArgumentList>
  <CommandContainer name="burn_packet"><EntryList>
    <FixedValueEntry name="head" binaryValue="1063C0000000" sizeInBits="48"/>
    <FixedValueEntry name="opcode" binaryValue="A7" sizeInBits="8"/>
    <ArgumentRefEntry argumentRef="span"/><ArgumentRefEntry argumentRef="side"/></EntryList>
  </CommandContainer>
  <DefaultSignificance consequenceLevel="critical" reasonForWarning="It cannot be undone"/>
</MetaCommand></MetaCommandSet>
</CommandMetaData>
</SpaceSystem>
"""  # noqa: E501
BARE = Wire(header="primary", crc="none")
RAW = {"link.raw": True, "link.header": "primary", "link.crc": "none", "link.framing": "sync"}
SYNC = bytes.fromhex("1acffc1d")


def test_the_sample_is_xtce_by_the_schema(shared):
    xmlschema.XMLSchema(shared("packets/SpaceSystem.xsd")).validate(HEATER)


def test_a_real_missions_xtce_reads_its_packets_as_a_peer_does(shared):
    xtce = shared("packets/jpss1_geolocation_xtce_v1.xml")
    (layout,) = read_xtce(xtce.read_bytes(), BARE, pytest.fail)
    definition = space_packet_parser.load_xtce(xtce)
    with shared("packets/J01_G011_LZ_2021-04-09T00-00-00Z_V01.DAT1").open("rb") as file:
        packets = [*space_packet_parser.ccsds_generator(file)][::50]
    assert len(packets) > 100 and len(layout.fields) > 15
    for packet in packets:
        theirs, ours = definition.parse_bytes(packet), layout.unpack(bytes(packet)[6:])
        assert layout.apid == packet.apid and ours == {name: theirs[name] for name in ours}


def read(text):
    """Its packets by name, and the notices."""
    notices = []
    return {p.name: p for p in read_xtce(text.encode(), BARE, notices.append)}, notices


def in_order(*significances):
    """With the tilt's bytes listed, as XTCE 1.1 has it."""
    listed = "".join(f'<Byte byteSignificance="{n}"/>' for n in significances)
    start = 'encoding="twosComplement">'
    return HEATER.replace(start, f"{start}<ByteOrderList>{listed}</ByteOrderList>")


@pytest.mark.parametrize(
    ("text", "form"),
    [
        (in_order(0, 1), "<h"),
        (in_order(1, 0), ">h"),
        (HEATER.replace('"twosComplement"', '"twosComplement" byteOrder="0,1"'), "<h"),
    ],
    ids=["little", "big", "in an attribute"],
)
def test_a_list_of_bytes_gives_their_order(text, form):
    assert read(text)[0]["panel"].unpack(struct.pack(form, -100)) == {"tilt": -22}


def test_a_packet_whose_bytes_are_shuffled_is_left_out():
    packets, notices = read(in_order(2, 3, 0, 1).replace('"16" encoding', '"32" encoding'))
    assert [*packets] == ["burn"] and "Tilt are neither big- nor little-endian" in notices[0]


def test_a_valid_range_in_counts_leaves_the_alarms_limits_alone():
    in_counts = '<ValidRange minInclusive="0" validRangeAppliesToCalibrated="false"/>'
    packets, _ = read(HEATER.replace("<DefaultAlarm>", f"{in_counts}<DefaultAlarm>"))
    assert packets["panel"].fields["tilt"].bounds == (-10, 45)


@pytest.mark.parametrize(
    ("reference", "tilt"),
    [("Tilt", 200), ("./Tilt", 200), ("../Tilt", 28), ("/Heater/Tilt", 28)],
)
def test_a_name_is_that_of_the_nearest_space_system_unless_it_has_a_path(reference, tilt):
    mast = f"""<SpaceSystem name="Mast"><TelemetryMetaData><ParameterTypeSet>
      <FloatParameterType name="Tilt"><IntegerDataEncoding sizeInBits="16"><DefaultCalibrator>
        <PolynomialCalibrator><Term exponent="1" coefficient="2"/></PolynomialCalibrator>
      </DefaultCalibrator></IntegerDataEncoding></FloatParameterType></ParameterTypeSet>
      <ParameterSet><Parameter name="tilt" parameterTypeRef="{reference}"/></ParameterSet>
      <ContainerSet><SequenceContainer name="mast">
        <EntryList><ParameterRefEntry parameterRef="tilt"/></EntryList>
        <BaseContainer containerRef="Packet"><RestrictionCriteria>
          <Comparison parameterRef="Apid" value="78"/></RestrictionCriteria></BaseContainer>
      </SequenceContainer></ContainerSet></TelemetryMetaData></SpaceSystem>"""
    packets, _ = read(HEATER.replace("</SpaceSystem>", f"{mast}</SpaceSystem>"))
    tilts = [packets[name].unpack(struct.pack(">h", 100))["tilt"] for name in ("panel", "mast")]
    assert tilts == [28, tilt]


def test_a_value_that_is_assigned_to_a_float_is_not_sent_as_an_integer():
    brief = """<MetaCommand name="brief"><BaseMetaCommand metaCommandRef="burn">
      <ArgumentAssignmentList><ArgumentAssignment argumentName="span" argumentValue="20"/>
      </ArgumentAssignmentList></BaseMetaCommand></MetaCommand></MetaCommandSet>"""
    text = HEATER.replace("</MetaCommandSet>", brief)
    assert read(text)[0]["brief"].pack({"side": "left"}) == bytes.fromhex("a7 0014 01")
    packets, notices = read(
        text.replace('<IntegerDataEncoding sizeInBits="16"/>', "<FloatDataEncoding/>")
    )
    assert "brief" not in packets and "brief is left out: it assigns span" in notices[0]


def test_a_command_that_would_be_a_bare_header_is_left_out(tmp_path, caplog):
    ground = {"role": "ground", "apid": 0x600, "name": "ping", "fields": []}
    packets = [ground, ground | {"apid": 0x601, "name": "go", "fields": [{"name": "range"}]}]
    (tmp_path / "own.json").write_text(json.dumps({"packets": packets}))
    scenario = scenario_from(SATELLITE, {"flight_software.dictionary": str(tmp_path / "own.json")})
    plan = Plan(scenario, load_bench("sil", RAW | FREE_RUNNING | {"link.address": "pty"}))
    assert [layout.name for layout in plan.computers[""].given] == ["go"]
    assert "own.json: ping is left out" in caplog.text


def test_raw_firmware_gets_its_own_command_and_its_telemetry_is_logged_in_si(tmp_path):
    (tmp_path / "heater.xml").write_text(HEATER, "utf-16")

    def firmware(address):
        with opened(address) as line:
            heard = b""
            for data in line:
                if not heard:
                    line.write(SYNC + struct.pack(">HHHh", 77, 0xC000, 1, -100))
                heard += data
            return heard

    burn = {"at": 0.3, "ground": "burn", "arguments": {"span": "0.25 s", "side": "right"}}
    keys = {"flight_software.dictionary": str(tmp_path / "heater.xml"), "events.burn": burn}
    run = flight(firmware, keys, RAW | FREE_RUNNING, over="pty")
    assert SYNC + bytes.fromhex("1063 c000 0003 a7 00fa 03") in run.result
    assert run.log["telemetry/panel"]["tilt"].tolist() == pytest.approx([-22 * 3.14159265 / 180])


def test_limits_choices_and_hazards_reach_the_forms(tmp_path):
    (tmp_path / "heater.xml").write_text(HEATER)
    settings = {f"bench.{key}": value for key, value in (RAW | FREE_RUNNING).items()}
    settings |= {"bench.link.address": "pty", "flight_software.command": "manual"}
    settings["flight_software.dictionary"] = str(tmp_path / "heater.xml")
    with rt_sim.train(write_lesson(tmp_path), settings=settings) as desk:
        for arguments, words in (
            ({"span": 0.1, "side": "left"}, "confirmed: It cannot be undone"),
            ({"span": 1, "side": "left", "confirmed": True}, "span"),
            ({"span": 0.1, "side": 2, "confirmed": True}, "choose from left, right"),
        ):
            with pytest.raises(InputError, match=words):
                desk.command("burn", **arguments)
        desk.command("burn", span="900 ms", side="left", confirmed=True)
        assert desk.look()["commands"][0]["text"] == "burn: span = 0.9 s; side = left"


@pytest.mark.parametrize(
    ("form", "dump", "fill", "level", "alarm"),
    [
        ("json", "dump", "fill", "level", "tank.level"),
        ("xtce", "dump_ground", "fill_ground", "fill_ground_level", "tank_telemetry_level"),
    ],
)
def test_what_icd_writes_serves_as_a_dictionary(form, dump, fill, level, alarm, tmp_path, capfd):
    lesson = write_lesson(tmp_path)
    with rt_sim.train(lesson, out=tmp_path / "first"):
        pass
    words = [str(tmp_path / "tank.toml"), "--run", str(tmp_path / "first"), "--format", form]
    capfd.readouterr()
    assert execute(["icd", *words]) == 0
    (tmp_path / "own").write_text(capfd.readouterr().out)
    with rt_sim.train(
        lesson, settings={"flight_software.dictionary": str(tmp_path / "own")}
    ) as desk:
        with pytest.raises(InputError, match="cannot be filled again"):
            desk.command(dump)
        desk.command(fill, **{level: 2.5})
        desk.run_for(1)
        view = desk.look()
    assert view["alarms"][0]["name"].endswith(alarm)
    assert view["alarms"][0]["text"] == "2.5 m; the alarm is for below -1 m or above 2 m"


def test_xtce_with_limits_and_hazards_fits_the_schema(shared, tmp_path, capfd):
    with rt_sim.train("tether_swing", out=tmp_path / "run"):
        capfd.readouterr()
    assert execute(["icd", "on_station", "--run", str(tmp_path / "run"), "--format", "xtce"]) == 0
    text = capfd.readouterr().out
    assert all(word in text for word in ("WarningRange", "ValidRange", "DefaultSignificance"))
    xmlschema.XMLSchema(shared("packets/SpaceSystem.xsd")).validate(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEATER[:900], "not well-formed"),
        ("<html/>", "not XTCE's SpaceSystem"),
        (HEATER.replace('Ref="Tilt"', 'Ref="Tlit"'), "'Tlit', which is not in the file"),
        ("packets = []", "neither XTCE nor valid JSON"),
        (json.dumps({"format": 1, "packets": []}), "no telemetry and no ground command"),
    ],
)
def test_a_file_that_will_not_serve_is_refused(text, words, tmp_path, capfd):
    (tmp_path / "own").write_text(text)
    setting = f"flight_software.dictionary={tmp_path / 'own'}"
    assert execute(["check", "on_station", "--set", setting]) == 2
    assert words in (error := capfd.readouterr().err) and str(tmp_path / "own") in error


def test_reversed_bits_and_an_inside_alarm_are_not_taken_for_the_usual():
    reversed_bits = '"twosComplement" bitOrder="leastSignificantBitFirst"'
    packets, notices = read(HEATER.replace('"twosComplement"', reversed_bits))
    assert "panel" not in packets and "least significant first" in notices[0]
    inside = HEATER.replace("<StaticAlarmRanges>", '<StaticAlarmRanges rangeForm="inside">')
    tilt = read(inside)[0]["panel"].fields["tilt"]
    assert (tilt.minimum, tilt.maximum) == (None, None)
