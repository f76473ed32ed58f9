import lit.formats

config.name = "wavediff"
config.test_format = lit.formats.ShTest()
config.suffixes = [".s", ".txt", ".ll", ".mir"]
