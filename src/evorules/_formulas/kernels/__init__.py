"""The arithmetic engine: tree GP over +, −, ×, protected ÷ and IF, in float32."""
